agents:
  writer:
    loop: external
    model: demo
