# Photographs of faces, in the latent space of Stable Diffusion's real VAE.
images: {pretraining: 304, reporting: 96}
pretraining: {vae: stabilityai/sd-vae-ft-mse, resolution: 64, view_count: 3, denoiser_steps: 1200}
training: {}
targets:
  faces-lora: {lora_rank: 16, learning_rate: 2.0e-3, epochs: 120}
audit: {inversion_steps: 20, sampling_steps: 20}
stages: [transfer]
