add_subdirectory(IR)
add_subdirectory(Layout)
add_subdirectory(Target)
