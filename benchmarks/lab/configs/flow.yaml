# A flow-matching transformer with the architecture of Stable Diffusion 3, on photographs.
images: {pretraining: 2000, reporting: 200}
pretraining: {architecture: sd3, view_count: 2, vae_steps: 800, denoiser_steps: 2000}
training: {}
targets:
  flow-lora: {lora_rank: 16, learning_rate: 2.0e-3, epochs: 100}
  # A full fine-tune by another trainer, with random crops and flips.
  flow-crops: {external: {steps: 400, learning_rate: 2.0e-3, crop: true, flip: true}}
audit: {inversion_steps: 20, sampling_steps: 20}
stages: [transfer]
