tailrace_layer(support USES fmt::fmt OpenSSL::Crypto simdjson::simdjson simdutf::simdutf)
tailrace_layer(runtime ABOVE support USES asio::asio CURL::libcurl)
