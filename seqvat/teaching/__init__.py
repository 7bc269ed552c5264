"""Labels from a teacher, such as a language model, and a small tagger trained on them."""

from seqvat.teaching import chat, models
from seqvat.teaching.annotator import Annotator as Annotator
