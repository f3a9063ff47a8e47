// Package browsertest tests the inspector in headless Chromium. It is a module
// of its own, so that takeln's users do not inherit its dependencies.
//
// The tests use the browser named by TAKELN_TEST_CHROMIUM, or else one on the
// PATH. With -screenshots DIR they also save pictures of the main pages.
package browsertest
