#!/bin/sh
# Runs a command in a network namespace that has nothing but loopback. It needs Linux, unshare and ip.
set -eu
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
