/* The listening socket. */
#pragma once

#include "rbsample/base/error.h"
#include "rbsample/http/address.h"

/* Gives a non-blocking descriptor, or -1. Fills in the port that was taken. */
int socket_listen(struct http_address *address, struct error *error);
