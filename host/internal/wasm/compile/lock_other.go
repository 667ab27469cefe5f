//go:build !unix

package compile

func lockFolder(string) (unlock func(), locked bool) { return func() {}, false }
