# seawall_quotes_rpc: the code that protoc makes of examples/service/quotes.proto, as "quotes.grpc.pb.h".
# It is generated when configuring, because clang-tidy reads its headers in a tree that is never built.

block()
  set(proto_dir ${CMAKE_CURRENT_LIST_DIR}/../examples/service)
  set(generated ${PROJECT_BINARY_DIR}/quotes_rpc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${proto_dir}/quotes.proto)

  file(MAKE_DIRECTORY ${generated}/new)
  execute_process(COMMAND ${SEAWALL_PROTOC} --plugin=protoc-gen-grpc=${SEAWALL_GRPC_PLUGIN} -I${proto_dir}
                          --cpp_out=${generated}/new --grpc_out=${generated}/new quotes.proto
                  COMMAND_ERROR_IS_FATAL ANY)
  foreach(name quotes.pb.h quotes.pb.cc quotes.grpc.pb.h quotes.grpc.pb.cc)
    file(COPY_FILE ${generated}/new/${name} ${generated}/${name} ONLY_IF_DIFFERENT)
  endforeach()

  add_library(seawall_quotes_rpc STATIC EXCLUDE_FROM_ALL ${generated}/quotes.pb.cc ${generated}/quotes.grpc.pb.cc)
  target_include_directories(seawall_quotes_rpc SYSTEM PUBLIC ${generated})
  target_link_libraries(seawall_quotes_rpc PUBLIC gRPC::grpc++ protobuf::libprotobuf)
  set_target_properties(seawall_quotes_rpc PROPERTIES UNITY_BUILD ON EXPORT_COMPILE_COMMANDS OFF)
endblock()
