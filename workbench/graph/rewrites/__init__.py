"""Replace operators by equal ones. Those here suit any NPU; a vendor's own are in its package."""
