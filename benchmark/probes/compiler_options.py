"""The app's options for a Snapdragon X Elite, so that its rivals do the same work. A test holds the two equal."""

OPTIONS = {
    "soc_model": "60",
    "htp_arch": "73",
    "enable_htp_fp16_precision": "1",
    "offload_graph_io_quantization": "0",
    "htp_performance_mode": "burst",
    "htp_graph_finalization_optimization_mode": "3",
    "vtcm_mb": "8",
}
