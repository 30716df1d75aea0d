"""The floor: aiohttp, uvloop and orjson, parsing a review and deciding nothing. Arguments: port, certificate, key."""

import ssl
import sys

import orjson
import uvloop
from aiohttp import web


async def allow(request):
    uid = orjson.loads(await request.read())["request"]["uid"]
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": uid, "allowed": True}}
    return web.Response(body=orjson.dumps(review), content_type="application/json")


if __name__ == "__main__":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:4])
    app = web.Application(client_max_size=8 * 1024 * 1024)
    app.router.add_post("/", allow)
    web.run_app(
        app, host="127.0.0.1", port=int(sys.argv[1]), ssl_context=context, access_log=None, loop=uvloop.new_event_loop()
    )
