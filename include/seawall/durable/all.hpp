// Everything that is built on a store. Each store's adapter includes it.
#pragma once

#include "seawall/durable/redelivery.hpp"
#include "seawall/durable/store.hpp"
