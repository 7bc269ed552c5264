// Semantic roles. Give it data with --train, --dev and --test.
import 'seqvat/srl.libsonnet'
