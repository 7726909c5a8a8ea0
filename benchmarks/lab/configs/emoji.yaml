# Text-to-image: a small latent model that pretrain.py trains on OpenMoji.
images: {pretraining: 768, development: 627, reporting: 627}
training: {learning_rate: 5.0e-4, epochs: 120}
targets:
  light: {epochs: 40}
  heavy: {}
  lora: {lora_rank: 16, learning_rate: 2.0e-3}
  single-prompt: {lora_rank: 16, learning_rate: 2.0e-3, prompt: an emoji}
  augment: {defense: augment}
  # The threshold is the upper quartile of the base's caption gaps on the development members.
  ss-e: {defense: ss-e, ss_threshold: 2.0}
  ss-e+augment: {defense: ss-e+augment, ss_threshold: 2.0}
# One shadow model serves every target: an attacker does not know the training configuration.
audit: {extractor_size: 56, shadow: {learning_rate: 5.0e-4, epochs: 120}}
precision_attacks: [probe-plus, probe, loss-ratio, secmi, pia, clid]  # for the stages fp16 and bf16
stages: [attack, "null", blurred, cost, studies, tables]
