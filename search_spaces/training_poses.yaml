# Which of London's five poses to train on, and whether to mirror, for an ImageNet ResNet-18:
#   posetune run training_poses data=faces/london
name: training_poses
data: faces/london
split: {test: 0.2, folds: 5}
recogniser: {backbone: timm/resnet18.a1_in1k}
poses: {}
finetuning: {layers: last}
search: {trials: 24}
