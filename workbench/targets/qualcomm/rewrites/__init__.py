"""Equal forms for what Qualcomm's compiler refuses or computes wrongly."""
