# A real pretrained model, at 16 px and in few steps, so that two cores can run it.
base: google/ddpm-cifar10-32
images: {development: 96, reporting: 160}
holdout_fraction: {reporting: 0.625}
training: {resolution: 16}
targets:
  light: {epochs: 40}
  heavy: {epochs: 120}
audit: {inversion_steps: 20, sampling_steps: 20, extractor_size: 56}
stages: [attack, cost, tables]
