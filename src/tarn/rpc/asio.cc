// Asio's own code, compiled once for the client and the server.
#include <asio/impl/src.hpp>
#include <asio/ssl/impl/src.hpp>
