package check

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// ReadSecrets takes a file of Secrets and lists of them, and returns a look-up by name.
func ReadSecrets(path string) (func(name string) (*corev1.Secret, error), error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoder := yaml.NewYAMLOrJSONDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 4096)
	secrets := map[string]*corev1.Secret{}
	for number := 1; ; number++ {
		var document struct {
			corev1.Secret
			Items []corev1.Secret
		}
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			// The decoder's error may quote a value.
			return nil, fmt.Errorf("document %d of %s is not a Secret in YAML or JSON, with base64 in data and text in stringData", number, path)
		}
		for _, secret := range append(document.Items, document.Secret) {
			if secret.Kind == "Secret" {
				secrets[secret.Name] = asStored(secret)
			}
		}
	}
	return func(name string) (*corev1.Secret, error) {
		if secrets[name] == nil {
			return nil, fmt.Errorf("there is no Secret %s in %s", name, path)
		}
		return secrets[name], nil
	}, nil
}

// asStored merges stringData into data, as the API server does.
func asStored(secret corev1.Secret) *corev1.Secret {
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	for key, value := range secret.StringData {
		data[key] = []byte(value)
	}
	secret.Data = data
	return &secret
}
