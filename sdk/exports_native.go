//go:build !wasip1

package sdk

// Outside a module nothing calls the exports: tests call the plugin's methods.
func register(Plugin) {}
