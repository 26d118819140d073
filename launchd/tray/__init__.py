"""The tray or menu-bar item, and desktop notifications. It is a client of the daemon."""
