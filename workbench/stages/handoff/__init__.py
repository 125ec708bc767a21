"""What an output holds besides the model, so that an app can ship it: sidecar files, a README and sample programs."""
