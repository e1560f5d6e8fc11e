// Package install tests the ways to get paddock, from outside the checkout: a
// release archive, and the go command with a git URL.
package install
