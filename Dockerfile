# Any image with Go, make and CA certificates.
ARG BUILDER=docker.io/library/golang:1.26

# Go cross-compiles, so this stage runs natively whatever the target is.
FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN make "dist/linux/$TARGETARCH/motley" "VERSION=$VERSION"

FROM scratch
ARG TARGETARCH
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/dist/linux/$TARGETARCH/motley /src/LICENSE /
USER 65532:65532
ENTRYPOINT ["/motley"]
CMD ["serve"]
