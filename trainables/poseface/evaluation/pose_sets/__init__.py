"""How few poses a gallery needs (Ung et al.), by counting the hits of every set of poses."""
