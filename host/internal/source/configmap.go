package source

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/pack"
)

// How plugins are laid out in ConfigMaps.
const (
	// PluginLabel marks a plugin's ConfigMaps, and its value is the plugin's name.
	PluginLabel = "motley/plugin"
	// PartOfAnnotation holds the SHA-256 of the whole file that a ConfigMap has a part of.
	PartOfAnnotation = "motley/part-of"

	manifestKey = "plugin.yaml"
	// partsEnding follows the module's file name, on the key that stands in for a split module.
	partsEnding    = ".parts"
	partAnnotation = "motley/part" // counted from 1
	partKey        = "part"
	mostParts      = pack.LargestModule / pack.ConfigMapSize
)

// The pod's own identity can write these, so they never hold a plugin or a part of one.
const (
	// StatusConfigMap is where Motley publishes its report. Anyone who can read ConfigMaps
	// can then see it, with no way to the pod and no need to know which replica is active.
	StatusConfigMap = "motley-status"
	// AutoscalerConfigMap is where Cluster Autoscaler publishes its own.
	AutoscalerConfigMap = "cluster-autoscaler-status"
	// StateConfigMap holds Motley's ledger.
	StateConfigMap = "motley-state"
	// RequestsConfigMap holds what the operator asks of the running Motley.
	RequestsConfigMap = "motley-requests"
)

// IsReserved reports whether a ConfigMap of this name is ignored, whatever its labels.
func IsReserved(configMap string) bool {
	return slices.Contains([]string{StatusConfigMap, AutoscalerConfigMap, StateConfigMap, RequestsConfigMap}, configMap)
}

type partsIndex struct {
	SHA256 string `json:"sha256"`
	Count  int    `json:"count"`
}

// ConfigMapName names the ConfigMap in which ToConfigMaps puts a plugin's manifest, and its module or the index of parts.
func ConfigMapName(plugin string) string { return strings.ReplaceAll(plugin, "_", "-") }

// ToConfigMaps lays a plugin out. Either file may be empty. The last ConfigMap
// is the one that switches to the new version, so it is best applied last.
func ToConfigMaps(namespace, plugin, moduleFile string, module, manifest []byte, signatures ...[]byte) []*corev1.ConfigMap {
	blank := func(name string) *corev1.ConfigMap {
		return &corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{PluginLabel: plugin}},
			Data:       map[string]string{},
			BinaryData: map[string][]byte{},
		}
	}
	head := blank(ConfigMapName(plugin))
	if utf8.Valid(manifest) && len(manifest) > 0 {
		head.Data[manifestKey] = string(manifest)
	} else if len(manifest) > 0 {
		head.BinaryData[manifestKey] = manifest
	}
	size := len(module) + len(manifest)
	for i, signature := range signatures {
		head.BinaryData[signatureKey(i)] = signature
		size += len(signature)
	}
	if size <= pack.ConfigMapSize || len(module) == 0 {
		if len(module) > 0 {
			head.BinaryData[moduleFile] = module
		}
		return []*corev1.ConfigMap{head}
	}
	// Parts are named by their digest, so a new version never overwrites those in use.
	var parts []*corev1.ConfigMap
	sum := pack.Digest(module)
	for chunk := range slices.Chunk(module, pack.ConfigMapSize) {
		number := strconv.Itoa(len(parts) + 1)
		part := blank(head.Name + "-" + sum[:12] + "-" + number)
		part.Annotations = map[string]string{PartOfAnnotation: sum, partAnnotation: number}
		part.BinaryData[partKey] = chunk
		parts = append(parts, part)
	}
	head.Data[moduleFile+partsEnding] = fmt.Sprintf("sha256: %q\ncount: %d\n", sum, len(parts))
	return append(parts, head)
}

// IsModuleKey reports whether a ConfigMap's key holds a module or stands in for one.
func IsModuleKey(key string) bool {
	_, _, ok := pack.Split(strings.TrimSuffix(key, partsEnding))
	return ok
}

// IsSplit reports whether a ConfigMap's module is in parts.
func IsSplit(cm *corev1.ConfigMap) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(Contents(cm))), func(key string) bool { return IsModuleKey(key) && strings.HasSuffix(key, partsEnding) })
}

func fromConfigMaps(configMaps []*corev1.ConfigMap) deliveries {
	configMaps = slices.DeleteFunc(configMaps, func(cm *corev1.ConfigMap) bool { return IsReserved(cm.Name) })
	slices.SortFunc(configMaps, func(a, b *corev1.ConfigMap) int { return cmp.Compare(a.Name, b.Name) })
	all, byLabel := deliveries{}, groupByLabel(configMaps, PluginLabel)
	for _, cm := range configMaps {
		if cm.Annotations[PartOfAnnotation] == "" {
			all.of(strings.ToLower(cm.Labels[PluginLabel])).addConfigMap(cm, byLabel[cm.Labels[PluginLabel]])
		}
	}
	return all
}

func groupByLabel(configMaps []*corev1.ConfigMap, label string) map[string][]*corev1.ConfigMap {
	groups := map[string][]*corev1.ConfigMap{}
	for _, cm := range configMaps {
		groups[cm.Labels[label]] = append(groups[cm.Labels[label]], cm)
	}
	return groups
}

// Contents joins a ConfigMap's two maps: kubectl picks between them by whether a file is UTF-8.
func Contents(cm *corev1.ConfigMap) map[string][]byte {
	files := map[string][]byte{}
	maps.Copy(files, cm.BinaryData)
	for key, text := range cm.Data {
		files[key] = []byte(text)
	}
	return files
}

func (d *delivery) addConfigMap(cm *corev1.ConfigMap, parts []*corev1.ConfigMap) {
	d.objects = append(d.objects, corev1.ObjectReference{
		APIVersion: "v1", Kind: "ConfigMap", Namespace: cm.Namespace, Name: cm.Name, UID: cm.UID, ResourceVersion: cm.ResourceVersion,
	})
	if cause := cm.Annotations[noRoomAnnotation]; cause != "" {
		d.failOnManifest(errors.New(cause))
		return
	}
	origin, files, used := "ConfigMap "+cm.Name, Contents(cm), false
	for _, key := range slices.Sorted(maps.Keys(files)) {
		if _, ok := ManifestName(key); ok {
			used = true
			d.addManifest(parseManifest(newFile(key, files[key], origin, configMapLayer)))
		} else if IsModuleKey(key) {
			used = true
			data := files[key]
			name, split := strings.CutSuffix(key, partsEnding)
			if split {
				var err error
				if data, err = joinParts(data, parts); err != nil {
					d.fail(fmt.Errorf("%s in %s: %w", key, origin, err))
				}
			}
			d.addModule(newFile(name, data, origin, configMapLayer).signedWith(Signatures(cm)))
		}
	}
	if !used {
		d.failOnManifest(fmt.Errorf("%s has no key that ends in .wasm, .wasm.gz, .wasm.zst, .wasm.br or .yaml", origin))
	}
}

func joinParts(written []byte, configMaps []*corev1.ConfigMap) ([]byte, error) {
	var index partsIndex
	if err := yaml.UnmarshalStrict(written, &index); err != nil || index.Count < 1 || index.Count > mostParts {
		return nil, fmt.Errorf("it must hold a sha256, and a count from 1 to %d", mostParts)
	}
	parts := map[string][]byte{}
	for _, cm := range configMaps {
		if cm.Annotations[PartOfAnnotation] == index.SHA256 {
			if cause := cm.Annotations[noRoomAnnotation]; cause != "" {
				return nil, errors.New(cause)
			}
			parts[cm.Annotations[partAnnotation]] = Contents(cm)[partKey]
		}
	}
	var whole []byte
	for number := 1; number <= index.Count; number++ {
		part, ok := parts[strconv.Itoa(number)]
		if !ok {
			return nil, fmt.Errorf("part %d of %d is missing", number, index.Count)
		}
		whole = append(whole, part...)
	}
	if sum := pack.Digest(whole); sum != index.SHA256 {
		return nil, fmt.Errorf("its parts have the digest %s, not %.64s", sum, index.SHA256)
	}
	return whole, nil
}
