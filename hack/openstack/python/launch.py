#!/usr/bin/python3
"""`launch.py MODULE ARGS` runs MODULE.main(). `launch.py MODULE:FACTORY PORT` serves a WSGI application."""
import importlib
import os
import site
import sys


def refuse_all_but_loopback(event, args):
    # Oslo looks for "my IP" by connecting a socket outwards, whatever it is told.
    if event in ("socket.connect", "socket.bind") and isinstance(args[1], tuple):
        if args[1][0] not in ("127.0.0.1", "::1", "localhost"):
            raise OSError(f"{event} to {args[1]} is refused: loopback only")


def serve(factory, port):
    import socketserver
    from wsgiref import simple_server

    class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
        request_queue_size = 128

    simple_server.make_server("127.0.0.1", port, factory(), Server).serve_forever()


site.addsitedir(os.environ["PYTHONPATH"])
sys.addaudithook(refuse_all_but_loopback)
module, _, factory = sys.argv.pop(1).partition(":")
if factory:
    port = int(sys.argv.pop(1))
    serve(getattr(importlib.import_module(module), factory), port)
else:
    sys.exit(importlib.import_module(module).main())
