// Shows that this folder is a checkout of llama.cpp.
