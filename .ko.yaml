# hack/image.sh runs ko, and points it at a base image that it has just made.
# Without the next line, ko run by hand would pull a base from a public registry.
defaultBaseImage: 127.0.0.1:1/run-make-image-instead

builds:
  - id: motley
    main: ./host/cmd/motley
    flags: [-tags=grpcnotrace]
    ldflags: ["-s -w -X main.version={{ .Env.VERSION }} -X main.publishedTo={{ .Env.REGISTRY }}"]
