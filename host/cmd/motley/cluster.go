package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/motley/motley/host/internal/status"
)

const requestTimeout = 30 * time.Second

type clusterFlags struct{ kubeconfig, context, namespace string }

func (f *clusterFlags) add(flags *pflag.FlagSet, namespaceUsage string) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file`; by default kubectl's, or the pod's own identity")
	flags.StringVar(&f.context, "context", "", "the kubeconfig's context to use")
	flags.StringVarP(&f.namespace, "namespace", "n", "", namespaceUsage)
}

func (f *clusterFlags) load() (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	overrides.Context.Namespace = f.namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	if config, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, "", errNoCluster
	} else if err != nil {
		return nil, "", err
	}
	bypassProxyInCluster(config)
	namespace, _, err = loader.Namespace()
	return config, namespace, err
}

// bypassProxyInCluster keeps HTTPS_PROXY, which a pod has for the clouds, from catching its own cluster's API server.
func bypassProxyInCluster(config *rest.Config) {
	own := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	if config.Host == own && config.Proxy == nil {
		config.Proxy = http.ProxyURL(nil)
	}
}

var errNoCluster = errors.New("no cluster is configured: pass --kubeconfig, or set KUBECONFIG")

const findsNamespace = "Motley's `namespace`; by default the one in which it has published its status"

// connect returns the ConfigMaps of Motley's namespace, and that namespace.
func (f *clusterFlags) connect(ctx context.Context) (typedv1.ConfigMapInterface, string, error) {
	config, namespace, err := f.load()
	if err != nil {
		return nil, "", err
	}
	config.Timeout, config.QPS, config.Burst = requestTimeout, 50, 100
	client, err := typedv1.NewForConfig(config)
	if err != nil {
		return nil, "", err
	}
	if f.namespace == "" {
		if namespace, err = findNamespace(ctx, client, namespace); err != nil {
			return nil, "", err
		}
	}
	return client.ConfigMaps(namespace), namespace, nil
}

// findNamespace prefers the context's namespace. Someone who may not look further gets that one.
func findNamespace(ctx context.Context, client typedv1.CoreV1Interface, current string) (string, error) {
	found, err := client.ConfigMaps(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + status.ConfigMapName})
	if apierrors.IsForbidden(err) {
		return current, nil
	} else if err != nil {
		return "", err
	}
	var namespaces []string
	for _, configMap := range found.Items {
		namespaces = append(namespaces, configMap.Namespace)
	}
	switch {
	case len(namespaces) == 0 || slices.Contains(namespaces, current):
		return current, nil
	case len(namespaces) > 1:
		return "", fmt.Errorf("there is a Motley in each of %s: pass --namespace", strings.Join(namespaces, ", "))
	default:
		return namespaces[0], nil
	}
}
