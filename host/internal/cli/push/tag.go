package push

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/registry"
)

// byTag returns a reference in its usual form, or nothing unless it names a tag.
func byTag(image string) string {
	ref, err := registry.ParseReference(image)
	if err != nil || ref.IsDigest() {
		return ""
	}
	return ref.String()
}

func tagOf(written []byte) string {
	parsed, err := manifest.Parse(written)
	if err != nil {
		return ""
	}
	return byTag(parsed.Image)
}

// tag returns the reference that the plugin follows, if that names a tag.
func (c current) tag() string { return cmp.Or(byTag(c.verdict.Image), tagOf(c.Manifest)) }

// tagAdvice says how to undo the move of a tag, which no change to a ConfigMap's history can.
func (c current) tagAdvice() string {
	tag, _ := registry.ParseReference(c.tag()) // It has been parsed before.
	image, which := tag.Repository()+"@DIGEST", "Motley's log has the imageDigest of each image that it has loaded."
	standsIn := c.verdict.State == loader.Rejected && strings.Contains(c.verdict.ActiveSource, tag.Repository())
	if serving, err := tag.At(c.verdict.ImageDigest); err == nil && standsIn {
		image, which = serving.String(), "That is the image which serves meanwhile."
	}
	return fmt.Sprintf("The module comes from the tag %s, which rollback cannot move.\n"+
		"To go back to an earlier module, publish it under that tag again, or replace the tag in the manifest that names it:\n  image: %s\n%s", tag, image, which)
}

func (c current) withTagAdvice(err error) error {
	if c.tag() == "" {
		return err
	}
	return fmt.Errorf("%w\n%s", err, c.tagAdvice())
}
