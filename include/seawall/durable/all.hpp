// Everything that is built on a store. Each store's adapter includes it.
#pragma once

#include "seawall/durable/fence_table.hpp"
#include "seawall/durable/idempotency.hpp"
#include "seawall/durable/leases.hpp"
#include "seawall/durable/redelivery.hpp"
#include "seawall/durable/store.hpp"
#include "seawall/seawall.hpp"
