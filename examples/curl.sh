#!/bin/sh
# Add, search and list over HTTP. Start `amvl serve`, and set AMVL_KEY to its key to every scope.
set -eu

api() {
    path=$1
    shift
    curl --silent --show-error --fail-with-body "${AMVL_URL:-http://127.0.0.1:8750}$path" \
        -H "Authorization: Bearer $AMVL_KEY" -H "Content-Type: application/json" "$@"
    echo
}

api /v1/memories -d '{"scope": "user-1", "text": "The locker code is 4417"}'
api /v1/recall -d '{"scope": "user-1", "query": "locker code", "k": 3}'
api /v1/context -d '{"scope": "user-1", "query": "What is the locker code?"}'
api /v1/memories -G -d scope=user-1
