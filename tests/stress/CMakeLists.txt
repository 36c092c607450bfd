seawall_add_test(stress_test stress_test.cpp)
