agents:
  support:
    loop: external
