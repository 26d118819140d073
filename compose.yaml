# For a home server. This file has never been run; see docs/service.md.
services:
  equerry:
    build: .
    init: true
    restart: unless-stopped
    # A change that has started gets time to end.
    stop_grace_period: 30s
    environment:
      TZ: ${TZ:?Set TZ to your time zone, such as Europe/Berlin}
    secrets:
      - vault-passphrase
    volumes:
      - home:/home/equerry
      # Each folder that it may see. Then run `equerry add folder /files/Documents`.
      # - ~/Documents:/files/Documents

secrets:
  vault-passphrase:
    file: ./vault-passphrase

volumes:
  home:
