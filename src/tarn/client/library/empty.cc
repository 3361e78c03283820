// CMake wants a source for each library. This one's code comes from the static modules.
