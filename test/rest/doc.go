// Package rest tests a real server's HTTP port against its OpenAPI file.
package rest
