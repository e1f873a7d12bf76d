version: 1
map: map.yaml
