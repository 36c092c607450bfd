// The part of Seawall that is compiled once, for a program that defines SEAWALL_SEPARATE_COMPILATION in every
// file. Include this in one of them, or link seawall::compiled. See docs/installing.md.
#pragma once

#ifndef SEAWALL_SEPARATE_COMPILATION
#error "seawall: define SEAWALL_SEPARATE_COMPILATION in every file of the program, or leave out src.hpp"
#endif

#include "seawall/detail/attributes.hpp"

#undef SEAWALL_SOURCE
#undef SEAWALL_COLD_SOURCE
#define SEAWALL_SOURCE
#define SEAWALL_COLD_SOURCE

// The core.
#include "seawall/seawall.hpp"

// The durable parts and the process pool.
#include "seawall/durable/idempotency.ipp"
#include "seawall/durable/leases.ipp"
#include "seawall/durable/redelivery.ipp"
#if defined(__unix__) || defined(__APPLE__)
#include "seawall/process_pool.ipp"
#endif

// An adapter needs its library, so it is compiled here only if a macro of its own says so.
#ifdef SEAWALL_SEPARATE_CURL
#include "seawall/adapters/curl.ipp"
#endif
#ifdef SEAWALL_SEPARATE_GRPC
#include "seawall/adapters/grpc.ipp"
#endif
#ifdef SEAWALL_SEPARATE_KAFKA
#include "seawall/adapters/kafka.ipp"
#endif
#ifdef SEAWALL_SEPARATE_POSTGRES
#include "seawall/adapters/postgres.ipp"
#endif
#ifdef SEAWALL_SEPARATE_PROMETHEUS
#include "seawall/adapters/prometheus.ipp"
#endif
#ifdef SEAWALL_SEPARATE_SQLITE
#include "seawall/adapters/sqlite.ipp"
#endif

// This file may go on to use an adapter that is not.
#undef SEAWALL_SOURCE
#undef SEAWALL_COLD_SOURCE
#define SEAWALL_SOURCE SEAWALL_NOINLINE
#define SEAWALL_COLD_SOURCE SEAWALL_COLD
