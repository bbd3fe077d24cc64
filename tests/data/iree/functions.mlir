// iree-compile functions.mlir --iree-hal-target-device=local
//   --iree-hal-local-target-device-backends=vmvx -o functions.vmfb
func.func @pair(%a: tensor<2x3xi32>, %b: tensor<f32>) -> (tensor<2x3xi32>, tensor<f32>) {
  %twice = arith.addi %a, %a : tensor<2x3xi32>
  %square = arith.mulf %b, %b : tensor<f32>
  return %twice, %square : tensor<2x3xi32>, tensor<f32>
}
func.func @rows(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %twice = arith.addf %x, %x : tensor<?x4xf32>
  return %twice : tensor<?x4xf32>
}
func.func @scalar(%n: i32) -> i32 {
  %square = arith.muli %n, %n : i32
  return %square : i32
}
func.func @constant() -> tensor<2xf32> {
  %c = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %c : tensor<2xf32>
}
