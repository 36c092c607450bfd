seawall_check_needs(possible "The example 'stock_alerts'" CURL_FOUND SQLite3_FOUND SEAWALL_KAFKA_INCLUDE_DIR)
if(possible)
  set(ending "SIGKILL" "lost +0" "All checks passed")
  seawall_add_example(stock_alerts SOURCES main.cpp LINK seawall::curl seawall::sqlite seawall::kafka
                      PKG_CONFIG cpp-httplib PRINTS "on SQLite" "STALE" ${ending})
endif()
if(TARGET example_stock_alerts)
  list(JOIN ending ".*" ending)
  add_test(NAME example_stock_alerts_kafka
           COMMAND ${CMAKE_COMMAND} "-DPROGRAM=$<TARGET_FILE:example_stock_alerts>;--kafka"
                   "-DEXPECTED=on Kafka.*STALE.*brokers.*${ending}" -P ${CMAKE_CURRENT_SOURCE_DIR}/../check_output.cmake)
  set_tests_properties(example_stock_alerts example_stock_alerts_kafka PROPERTIES LABELS examples TIMEOUT 300)
endif()
