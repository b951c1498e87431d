"""The science of pose-invariant face recognition, in plain torch: it needs no cluster."""
