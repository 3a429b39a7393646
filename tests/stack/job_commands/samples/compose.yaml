name: shop
x-defaults: &defaults
  image: registry.example/shop/worker:v3
  restart: always
services:
  till:
    image: registry.example/shop/till:v2
    build: ./till
    environment:
      image: logo.png
    volumes:
      - data:/var/lib/till
      - {type: image, source: "registry.example/shop/model:v7", target: /model}
  worker:
    <<: *defaults
  second-worker:
    extends: {service: worker}
  cache:
    image: "redis:7"
    profiles: [large]
  tool:
    build: ./tool
volumes:
  data:
