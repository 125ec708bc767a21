"""What the child must know of a vendor. Each module defines VENDOR, and needs only the standard library."""
