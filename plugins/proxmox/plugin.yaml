# Claims Proxmox VE's nodes. A manifest of your own, with pools and a grant, makes it scale.
name: proxmox
order: 1000003
