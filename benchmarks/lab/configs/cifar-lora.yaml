# A LoRA of a real pretrained model, at its own resolution.
base: google/ddpm-cifar10-32
images: {reporting: 48}
training: {batch_size: 4}
targets:
  cifar-lora: {lora_rank: 16, learning_rate: 1.0e-3, epochs: 40}
audit: {inversion_steps: 10, sampling_steps: 10}
stages: [transfer]
