"""How fast a compiled model is: measured where this machine has the device, and else estimated by the compiler."""
