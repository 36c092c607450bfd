"""Packages the checkout that this file is in, for Conan 2: `conan create cmake/conan`."""

import os
import re

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, cmake_layout
from conan.tools.files import copy, load


class Seawall(ConanFile):
    name = "seawall"
    description = "Resilience policies for C++20"
    license = "MIT"
    package_type = "header-library"
    settings = "os", "arch", "compiler", "build_type"
    generators = "CMakeToolchain"
    no_copy_source = True

    @property
    def _checkout(self):
        return os.path.join(self.recipe_folder, "..", "..")

    def set_version(self):
        header = load(self, os.path.join(self._checkout, "include", "seawall", "version.hpp"))
        self.version = ".".join(re.findall(r"#define SEAWALL_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", header))

    def export_sources(self):
        for name in "CMakeLists.txt", "LICENSE":
            copy(self, name, self._checkout, self.export_sources_folder, excludes="*/*")
        for folder in "cmake", "include":
            copy(self, "*", os.path.join(self._checkout, folder), os.path.join(self.export_sources_folder, folder),
                 excludes=("conan/*", "vcpkg/*"))

    def layout(self):
        cmake_layout(self)

    def validate(self):
        if self.settings.get_safe("compiler.cppstd"):
            check_min_cppstd(self, 20)

    def package_id(self):
        self.info.clear()

    def package(self):
        cmake = CMake(self)
        cmake.configure()
        cmake.install()
        copy(self, "LICENSE", self.source_folder, os.path.join(self.package_folder, "licenses"))

    def package_info(self):
        # Seawall's own CMake package is used, not a generated one, so components are found as everywhere else.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = [os.path.join("share", "cmake", "seawall")]
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        if self.settings.os in ("Linux", "FreeBSD"):
            self.cpp_info.system_libs = ["pthread"]
