# Every image, in one file so that all share one compilation. The context is the checkout's root.
#   bridge                    the Helm chart's: the bridge, and Mosquitto
#   edgecore                  the agent
#   node, services, operator  the other parts of compose.yaml

ARG BASE_IMAGE=docker.io/library/debian:12-slim

FROM ${BASE_IMAGE} AS base
COPY docker/install-packages /usr/local/sbin/
RUN install-packages ca-certificates
# A new volume takes its owner from the directory that it is first mounted on.
RUN useradd --uid 10001 --create-home edgejobs && install -d -o edgejobs -g edgejobs /keys /data

# A stage of its own, so that a change elsewhere in the list installs nothing again.
FROM base AS build-packages
COPY scripts/lib/packages.txt /
RUN awk '$1 == "build" { print $2 }' /packages.txt >/build-packages

FROM base AS compiler
COPY --from=build-packages /build-packages /
RUN xargs install-packages </build-packages

FROM compiler AS build
WORKDIR /source
COPY CMakeLists.txt ./
COPY cmake cmake
COPY schemas schemas
COPY common common
COPY edgecore edgecore
COPY broker-bridge broker-bridge
COPY bench bench
COPY docs/tasks/troubleshooting.md docs/tasks/
ARG CMAKE_OPTIONS
ENV LANG=C.UTF-8
RUN --mount=type=cache,id=edgejobs-ccache,target=/root/.cache/ccache \
    cmake -S . -B build -G Ninja -DEDGEJOBS_TESTS=OFF $CMAKE_OPTIONS && \
    cmake --build build --parallel "$(nproc)" \
      --target edgejobs-bridge edgejobs-edgecore edgejobs-launcher kubectl-edgejobs
RUN for part in agent bridge plugin; do DESTDIR=/$part cmake --install build --strip --component $part || exit; done
# The names of library packages change with each Debian release, so we ask which ones were linked.
RUN objdump --private-headers build/bin/* | awk '$1 == "NEEDED" { print "*/" $2 }' | \
    xargs dpkg-query --search | cut -d : -f 1 | sort -u >/library-packages

FROM base AS libraries
COPY --from=build /library-packages /usr/local/share/
RUN xargs install-packages </usr/local/share/library-packages

FROM libraries AS bridge
# tzdata is for the time zones of rollout windows.
RUN install-packages mosquitto tzdata
COPY --from=build /bridge /
USER 10001
ENTRYPOINT ["edgejobs-bridge"]

FROM libraries AS edgecore
COPY --from=build /agent /
ENTRYPOINT ["edgejobs-edgecore"]

FROM libraries AS node
RUN install-packages containerd
COPY --from=build /agent /
COPY docker/demo/containerd.toml /etc/containerd/config.toml
COPY docker/demo/registry-hosts.toml /etc/containerd/hosts/registry:5000/hosts.toml
COPY docker/demo/run-node /usr/local/bin/
ENV CONTAINERD_NAMESPACE=k8s.io

FROM base AS kubernetes
RUN install-packages curl
COPY scripts/lib/common.sh scripts/lib/kubernetes.sh /source/scripts/lib/
COPY docker/kubernetes /kubernetes
ARG KUBERNETES_RELEASES
RUN test -e /kubernetes/kube-apiserver -a -e /kubernetes/kubectl || \
    bash -ec 'cd /source/scripts/lib; source ./common.sh; source ./kubernetes.sh; fetch_release /kubernetes kube-apiserver kubectl'
RUN chmod 755 /kubernetes/kube-apiserver /kubernetes/kubectl

FROM base AS services
RUN install-packages docker-registry etcd-server mosquitto mosquitto-clients
COPY --from=kubernetes /kubernetes/kube-apiserver /usr/local/bin/
COPY docker/demo/registry.yaml /etc/registry.yaml
COPY docker/demo/watch-topics /usr/local/bin/
USER 10001

FROM libraries AS operator
RUN install-packages openssl skopeo umoci
RUN for service in apiserver broker bridge bridge-account edge-1 edge-2; do \
      install -d -o edgejobs -g edgejobs "/handout/$service"; \
    done
COPY --from=kubernetes /kubernetes/kubectl /usr/local/bin/
COPY --from=build /plugin /
WORKDIR /opt/edgejobs
COPY schemas schemas
COPY scripts/lib scripts/lib
COPY docker/demo docker/demo
ENV EDGEJOBS_FLEET_DIR=/keys KUBECONFIG=/data/apiserver/kubeconfig
USER 10001
