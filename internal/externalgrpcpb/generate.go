// Package externalgrpcpb holds the messages and stubs of Cluster Autoscaler's externalgrpc protocol.
package externalgrpcpb

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative externalgrpc.proto
