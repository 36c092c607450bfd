// Which PostgreSQL schema has a store's tables.
#ifdef INITDB

#include <string>

#include "queue_fixture.hpp"
#include "refusals.hpp"

namespace durable::tenants {
namespace {

using namespace std::chrono_literals;
using seawall::lease_table;
using seawall::redelivery_queue;
using testing::ElementsAre;
using testing::IsEmpty;

class postgres_schemas : public testing::Test {
 protected:
  static std::string schema_of(const std::string& address) { return address.substr(address.rfind('=') + 1); }

  [[nodiscard]] std::vector<std::string> tables_in(const std::string& address) const {
    return user_connection(common).run("SELECT tablename FROM pg_tables WHERE schemaname = '" +
                                       schema_of(address) + "' ORDER BY 1");
  }

  const scratch_directory scratch;
  const std::string common = new_database("postgres", scratch);
  const std::string own = new_database("postgres", scratch);
  const std::string own_then_common = own + "," + schema_of(common);
};

TEST_F(postgres_schemas, tables_further_along_the_search_path_are_never_hidden) {
  redelivery_queue(open_store(common)).enqueue({.id = "a"});
  for (int start = 0; start < 2; ++start) {
    const seawall::store store = open_store(own_then_common);
    const lease_table leases(store);
    EXPECT_EQ(redelivery_queue(store).snapshot().waiting, 1U);
  }
  EXPECT_THAT(tables_in(own), ElementsAre("seawall_leases", "seawall_schema"));

  user_connection(common).run("UPDATE seawall_schema SET version = 2");
  EXPECT_EQ(store_error_of([&] { redelivery_queue{open_store(own_then_common)}; }).code(),
            seawall::store_errc::newer_schema);
}

TEST_F(postgres_schemas, of_two_tables_the_first_is_used_and_the_option_reaches_the_other) {
  redelivery_queue(open_store(common)).enqueue({.id = "behind"});
  redelivery_queue(open_store(own)).enqueue({.id = "ahead"});
  EXPECT_THAT(deliver(redelivery_queue(open_store(own_then_common))), ElementsAre("ahead1"));
  const redelivery_queue behind(seawall::postgres_store(own_then_common, {.schema = schema_of(common)}));
  EXPECT_THAT(deliver(behind), ElementsAre("behind1"));
}

TEST_F(postgres_schemas, the_option_keeps_tenants_apart_also_in_a_users_transaction) {
  const redelivery_queue shared(open_store(common));
  user_connection user(common);
  user.run("CREATE TABLE orders (n BIGINT)");
  for (const std::string tenant : {"acme", "Acme", R"(a"; DROP TABLE orders; -- = $1 {bytes} seawall_é')"}) {
    const seawall::store store = seawall::postgres_store(common, {.schema = schema_of(common) + tenant});
    const redelivery_queue queue(store);
    const seawall::fence_table fences(store);
    const seawall::idempotency_table requests(store);
    EXPECT_EQ(lease_table(store).acquire("job", tenant, 1h).value().token, 1U);
    EXPECT_EQ(fences.highest("orders"), 0U);

    user.begin();
    const seawall::open_transaction open = user.transaction();
    const auto answer = requests.run(open, {.key = "K"}, [&] {
      EXPECT_TRUE(fences.write(open, "orders", 7, [&] { user.run("INSERT INTO orders VALUES (1)"); }));
      EXPECT_TRUE(queue.enqueue(open, {.id = "mail", .subject = "s"}));
      shared.enqueue(open, {.id = "audit"});
      return seawall::saved_result{};
    });
    user.run("COMMIT");
    EXPECT_EQ(answer.state, seawall::idempotency_state::ran);
    EXPECT_THAT(fail_due(queue), ElementsAre("mail1"));
  }
  EXPECT_THAT(deliver(shared), ElementsAre("audit1"));
  EXPECT_THAT(tables_in(common), ElementsAre("orders", "seawall_messages", "seawall_schema"));
  EXPECT_THAT(tables_in(own), IsEmpty());
}

TEST_F(postgres_schemas, a_tenants_role_needs_no_right_outside_its_schema) {
  const redelivery_queue shared(open_store(common));
  const std::string name = schema_of(own);
  user_connection(common).run("CREATE ROLE " + name + " LOGIN; ALTER SCHEMA " + name + " OWNER TO " + name +
                              "; GRANT USAGE ON SCHEMA " + schema_of(common) + " TO " + name);
  const lease_table by_option(seawall::postgres_store(common + " user=" + name, {.schema = name}));
  const redelivery_queue by_path(open_store(own_then_common + " user=" + name));
  EXPECT_THAT(tables_in(own), ElementsAre("seawall_leases", "seawall_messages", "seawall_schema"));
}

TEST_F(postgres_schemas, a_name_that_the_server_would_cut_short_is_refused) {
  const auto refusal = [&](const std::string& name) {
    return thrown_by([&] { static_cast<void>(seawall::postgres_store(common, {.schema = name})); });
  };
  EXPECT_EQ(refusal(std::string(64, 'n')),
            "seawall: postgres_store.schema is 64 bytes; allowed: 0 to 63 bytes");
  EXPECT_THAT(refusal(std::string("a\0b", 3)), testing::HasSubstr("schema is a string with a null"));
}

}  // namespace
}  // namespace durable::tenants

#endif
