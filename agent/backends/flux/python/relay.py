"""Makes the calls that arrive on standard input, one JSON line each, and answers each with a line."""
import json
import sys
from typing import Any, Dict

import flux
import flux.constants


def call(instance: flux.Flux, topic: str, payload: Any, answered: bool) -> Dict[str, Any]:
    try:
        flags = 0 if answered else flux.constants.FLUX_RPC_NORESPONSE
        # Some services answer only on rank 0, and a login node is another.
        future = instance.rpc(topic, payload, nodeid=0, flags=flags)
        return {"result": future.get() if answered else None}
    except OSError as error:
        return {"errno": error.errno or 0, "error": error.strerror or str(error)}


def main() -> None:
    try:
        instance = flux.Flux()
    except OSError as error:
        sys.exit(str(error))
    for line in sys.stdin:
        print(json.dumps(call(instance, *json.loads(line))), flush=True)


main()
