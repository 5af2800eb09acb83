# One site, on a broker that you already run. See docs/service.md.
services:
  askance:
    build:
      context: .
      dockerfile: Containerfile
      args:
        TORCH_INDEX_URL: ${TORCH_INDEX_URL:-}
    # The folder holds site.yaml, the files that it names, and the state. This user must own it.
    user: ${SITE_USER:-1000:1000}
    volumes:
      - type: bind
        source: ${SITE:?set SITE to the folder that holds site.yaml}
        target: /site
    # So that 127.0.0.1 in the config is this machine, as it was for `askance discover`.
    network_mode: host
    restart: unless-stopped
    init: true
    stop_grace_period: 40s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
