"""The methods: a folder each, with its settings, its module and its loss.

A first-stage method is a `Network`, which trains on images. A second-stage method is a `Head`,
which trains on the first stage's cached features. A user's own subclass the same classes. Settings
stand apart from the modules, so that planning a study loads no torch.
"""
