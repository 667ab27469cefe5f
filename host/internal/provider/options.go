package provider

// Options returns the group's overrides, or nil if it has none.
func (p *Provider) Options(id string) (*Options, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.groupToRead(id)
	if err != nil {
		return nil, err
	}
	return g.options, nil
}
