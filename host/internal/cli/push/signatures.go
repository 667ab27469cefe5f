package push

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/motley/motley/host/internal/signature"
	"github.com/motley/motley/host/internal/source"
)

// ReadSignatures takes the signatures of the module at modulePath from paths, or else from the files that lie beside it.
func (p *Plugin) ReadSignatures(modulePath string, paths []string) error {
	switch {
	case p.module == nil && len(paths) > 0:
		return errors.New("--signature goes with a module; an image's signature is in its registry")
	case p.module == nil:
		return nil
	case len(paths) > signature.Most:
		return fmt.Errorf("a module can have at most %d signatures", signature.Most)
	case len(paths) == 0:
		paths = signaturesBeside(modulePath)
	}
	for _, path := range paths {
		data, err := signature.ReadFile(path)
		if err != nil {
			return err
		}
		blob, err := signature.ParseBlob(data)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if blob.SHA256 != "" && !slices.Contains(p.digests, blob.SHA256) {
			return fmt.Errorf("%s is the signature of another file than %s: sign the module again after each build", path, modulePath)
		}
		p.signatures, p.signaturePaths = append(p.signatures, data), append(p.signaturePaths, path)
	}
	return nil
}

func signaturesBeside(modulePath string) (paths []string) {
	for _, ending := range source.SignatureEndings {
		if _, err := os.Stat(modulePath + ending); err == nil {
			paths = append(paths, modulePath+ending)
		}
	}
	return paths
}

// Signatures returns what ReadSignatures has read.
func (p *Plugin) Signatures() [][]byte { return p.signatures }
